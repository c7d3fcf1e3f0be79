"""The detector that the stream frameworks run: the cheapest that does the job."""

ALPHA, THRESHOLD, WARM_UP = 1e-6, 23.928, 30
BLANK = (0, 0.0, 0.0)

Moments = tuple[int, float, float]


def step(moments: Moments, value: float) -> tuple[Moments, float]:
    """Return the moments after a reading, and its z². An outlier is not learned."""
    count, mean, squares = moments
    deviation = value - mean
    score = deviation * deviation * count / squares if count >= WARM_UP else 0.0
    if score > THRESHOLD:
        return moments, score
    count += 1
    mean += deviation / count
    return (count, mean, squares + deviation * (value - mean)), score
