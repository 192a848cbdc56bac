"""The maximum of a convolution over a sentence, from each token's share of it."""

import numpy as np

from bimpm_runtime.kernels.compiler import kernel
from bimpm_runtime.kernels.lanes import LANES, filled, if_greater, load_part, store_part
from bimpm_runtime.kernels.sentences import Sentences, of_sentence

Array = np.ndarray


@kernel
def strongest_responses(shares: Array, sentences: Sentences, windows: Array, out: Array) -> None:
    """
    `shares` is (rows, places in all the windows, filters), and `out` is (sentences, windows,
    filters). A sentence shorter than a window is filled up with zeros.
    """
    for b in range(len(out)):
        rows, block = of_sentence(sentences.places, sentences, b), 0
        for w, window in enumerate(windows):
            for h in range(0, out.shape[2], LANES):
                most = filled(-np.inf)
                for start in range(max(len(rows) - window, 0) + 1):
                    total = filled(0)
                    for place in range(min(window, len(rows))):
                        total = total + load_part(shares, (rows[start + place], block + place, h))
                    most = if_greater(total, most, total, most) + 0 * total  # A NaN must show.
                store_part(out, (b, w, h), most)
            block += window
