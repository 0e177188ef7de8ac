"""Simulated logs whose true values are known. Each study is a suite, so one call reads many."""
