"""Array aliases."""

from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]


class Matrix(Protocol):
    """An array, or something that makes the rows of one as they are asked for."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of rows and of columns."""

    def __getitem__(self, rows: slice | Ints, /) -> Floats: ...
