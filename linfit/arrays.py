"""Names for the kinds of array that pass between layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.signedinteger[Any]]
type Hashes = NDArray[np.uint64]
type Mask = NDArray[np.bool_]
type Texts = Any  # a pyarrow string array; pyarrow has no complete type stubs
