"""Turn a source's tokens into canonical values."""
