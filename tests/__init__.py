"""A package, so that no installed folder of the same name hides `tests.helpers`."""
