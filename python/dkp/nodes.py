"""The nodes of a model graph. Each, like any layer there, takes its `columns` or the nodes that it is `from_`."""

from ._spec import Component


class ModelNode(Component):
    """A node that is not a layer."""


class Ard(ModelNode, positional="columns"): ...


class Branch(ModelNode, positional="input layers"): ...


class Calendar(ModelNode, positional="columns day_of"): ...


class Categories(ModelNode, positional="columns"): ...


class ChangePoint(ModelNode): ...


class Derivatives(ModelNode, positional="columns along"): ...


class Forest(ModelNode): ...


class FreePoints(ModelNode): ...


class LatentInputs(ModelNode, positional="columns dimensions"): ...


class Periodic(ModelNode, positional="columns"): ...


class Product(ModelNode, positional="from_"): ...


class RandomEffects(ModelNode, positional="columns"): ...


class Raw(ModelNode, positional="columns"): ...


class SmoothAndRough(ModelNode, positional="columns"): ...


class Sum(ModelNode, positional="from_"): ...


class Tasks(ModelNode, positional="columns"): ...


class Trend(ModelNode, positional="columns"): ...
