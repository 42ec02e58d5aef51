"""The usual changes of unit. Where one of them accounts for a column's move, it is converted exactly."""

import numpy as np

from lightning_da.inputs.repairs import Unit

_FACTORS = {
    "minutes in an hour": 60,
    "seconds in an hour": 3600,
    "hours in a day": 24,
    "months in a year": 12,
    "bytes in a kibibyte": 1024,
    "km/h in a m/s": 3.6,
    "centimetres in an inch": 2.54,
    "millimetres in an inch": 25.4,
    "metres in a foot": 0.3048,
    "kilometres in a mile": 1.609344,
    "kilograms in a pound": 0.45359237,
    "litres in a US gallon": 3.785411784,
    "psi in a bar": 14.503773773,
    "degrees in a radian": 180 / np.pi,
}
_TEMPERATURES = [Unit(1.8, 32), Unit(1, 273.15), Unit(1.8, -459.67)]
_ONE_WAY = [*(Unit(factor) for factor in _FACTORS.values()), *_TEMPERATURES]

POWERS_OF_TEN = [Unit(10.0**power) for power in range(-9, 10) if power]
KNOWN_UNITS = [*POWERS_OF_TEN, *_ONE_WAY, *(unit.inverse() for unit in _ONE_WAY)]
