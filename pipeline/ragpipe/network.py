"""Tells this machine's own addresses from others."""

import ipaddress


def is_loopback(host: str) -> bool:
    """Whether a URL's host is this machine. A request to it must never go through a proxy."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
