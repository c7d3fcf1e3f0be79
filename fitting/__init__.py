"""Fitting the network in `auto`, from public labelled series and simulated ones."""
