"""The stage benchmark behind `ragpipe bench`."""
