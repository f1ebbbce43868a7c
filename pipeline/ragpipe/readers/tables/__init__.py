"""What a table says. Every reader gives cells with their spans and looks, and this package interprets them, once.

A value gets a label only where a header is evident. A plain row is a small loss, and a wrong label is a falsehood.
"""
