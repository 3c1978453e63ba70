from math import asin, cos, radians, sin, sqrt

from headrace.functions import udf

EARTH_RADIUS = 3440.065  # In nautical miles.


@udf(
    arguments={"lat_a": "DOUBLE", "lon_a": "DOUBLE", "lat_b": "DOUBLE", "lon_b": "DOUBLE"},
    returns="DOUBLE",
)
def sea_miles(lat_a: float, lon_a: float, lat_b: float, lon_b: float) -> float:
    """The great-circle distance between two points."""
    north, east = radians(lat_b - lat_a), radians(lon_b - lon_a)
    half = sin(north / 2) ** 2 + cos(radians(lat_a)) * cos(radians(lat_b)) * sin(east / 2) ** 2
    return 2 * EARTH_RADIUS * asin(sqrt(half))
