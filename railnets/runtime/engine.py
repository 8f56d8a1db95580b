"""What runs a network, whatever its file type."""

from collections.abc import Callable

import numpy as np

# From a batch of RGB pictures, uint8 of shape (batch, height, width, 3), to outputs by name.
Engine = Callable[[np.ndarray], dict[str, np.ndarray]]
