"""From any number of frames to a fixed number of segments."""

import numpy as np


def segment_means(frames: np.ndarray, weights: np.ndarray, segments: int) -> np.ndarray:
    """The weighted means of consecutive stretches of equal weight. A frame on a border is shared.

    Args:
        frames: Of shape (n_frames, width).
        weights: One for each frame, which sum to 1.

    Returns:
        An array of shape (segments, width).
    """
    reached, borders = np.concatenate([[0], np.cumsum(weights)]), np.linspace(0, 1, segments + 1)[:, None]
    overlaps = np.minimum(reached[1:], borders[1:]) - np.maximum(reached[:-1], borders[:-1])
    return segments * overlaps.clip(0) @ frames
