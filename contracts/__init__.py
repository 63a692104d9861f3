"""The shape of every document, and the vocabulary that all layers share."""

VERSION = "1.0.0"
