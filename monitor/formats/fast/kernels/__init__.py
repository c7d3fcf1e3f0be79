"""Compiled code that reads the lines which fit a template.

It only ever agrees with the plain Python readers or declines, and they take the lines it declines.
"""
