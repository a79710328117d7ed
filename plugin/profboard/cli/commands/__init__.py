"""Commands that are not a plain view, one module each, with `add_arguments(parser)` and `run(arguments)`.

The first line of a module's docstring is its help. One named after a view replaces that view's command.
"""
