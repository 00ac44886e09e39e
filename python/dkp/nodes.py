"""The nodes of a model graph. Each, like any layer there, takes its `columns` or the nodes that it is `from_`."""

from ._spec import Component


class ModelNode(Component):
    """A node that is not a layer."""


class Ard(ModelNode, positional="columns"): ...


class Calendar(ModelNode, positional="columns day_of"): ...


class Categories(ModelNode, positional="columns"): ...


class ChangePoint(ModelNode): ...


class Forest(ModelNode): ...


class FreePoints(ModelNode): ...


class Periodic(ModelNode, positional="columns"): ...


class Product(ModelNode, positional="from_"): ...


class Raw(ModelNode, positional="columns"): ...


class SmoothAndRough(ModelNode, positional="columns"): ...


class Sum(ModelNode, positional="from_"): ...


class Trend(ModelNode, positional="columns"): ...
