"""Starts bqemulator without the extensions of DuckDB that it would download. No test needs them."""

from bqemulator.cli import main
from bqemulator.storage.engine import DuckDBEngine

DuckDBEngine._load_spatial = DuckDBEngine._load_format_extensions = lambda _: None
main()
