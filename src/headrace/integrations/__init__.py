"""Headrace inside other tools. Each needs its extra, and is loaded only when imported."""
