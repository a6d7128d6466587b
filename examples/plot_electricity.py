"""
Electricity demand from temperature curves
==========================================

Victoria's daily demand in 2014, explained by each day's half-hourly temperature and by
the calendar. The data are from the Australian Energy Market Operator and the Bureau of
Meteorology.
"""

import matplotlib.pyplot as plt

from skfda_plm import PartiallyLinearFunctionalRegression, backtest, curves_by_period
from skfda_plm.datasets import load_electricity
from skfda_plm.plotting import ExposureResponseDisplay, ForecastDisplay, ResidualDisplay

table = load_electricity().readings
days = table.resample("D").mean()
demand = days["demand"].rename("mean demand (GW)")
frame = curves_by_period(table[["temperature"]], "day").join(days["workday"])

# %%
# Both cold and heat raise demand, so a linear effect will not do, and the diagnosis
# says so.
model = PartiallyLinearFunctionalRegression(trend=True, seasonal="week")
print(model.fit(frame, demand).diagnose().advice[0], end="\n\n")
model.set_params(smooth="temperature").fit(frame, demand)
print(model.summary(), end="\n\n")

# %%
# One day's error says a lot about the next. The intervals above allow for that.
ResidualDisplay.from_estimator(model)

# %%
# Forecasts can use it. Here the model is refitted every two weeks, and forecasts each
# day from that day's weather and the demand up to the day before.
test = backtest(model, frame, demand, initial=180, horizon=14, one_step=True)
rmse = ((test["mean"] - test["observed"]) ** 2).mean() ** 0.5
covered = test["observed"].between(test["lower"], test["upper"]).mean()
print(f"Next-day RMSE {rmse:.3f} GW; the 95% intervals cover {covered:.0%} of days.")

# %%
# The model finds the temperature at which demand is least. An afternoon at 35 °C, and
# not at 20 °C, adds this much to the day's mean demand.
print(model.inference().effect(15, start=20, window=(12, 18)))
figure, axes = plt.subplot_mosaic("ab;cc", figsize=(9.5, 6.4), layout="constrained")
ExposureResponseDisplay.from_estimator(model, ax=[axes["a"], axes["b"]])
ForecastDisplay(test, name=demand.name).plot(axes["c"])
figure.savefig("electricity.png", dpi=90)
print("Saved electricity.png")

# sphinx_gallery_thumbnail_number = 2
