"""What is normal for a series at this moment: an expected value and a σ.

    expected = mean + w₁ (daily − mean) + w₂ (weekly − daily) + bias

`seasons` gives the daily and weekly values and their weights, and `trend` moves them all along a
steady growth. A machine that switches between a few `levels` is set against the nearest instead.
`recurrence` and `schedule` know what else happens at this hour. All values are relative to the
series' `origin`.
"""
