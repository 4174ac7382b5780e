"""What the library's functions know about the mixer that the engine ran last."""

from dataclasses import dataclass


@dataclass
class Running:
    rope_theta: float = 1e6
    tuned: bool = False  # The engine has tuned kernels for this device and precision.
    in_call: bool = False


running = Running()
