"""What a module may change in a call: the kernel is held to what the reference does."""

from collections.abc import Callable
from dataclasses import dataclass

from backcheck._calls import backward
from backcheck._calls.case import CAPTURE, Case
from backcheck._calls.modules import Bound
from backcheck._calls.signature import Signature
from backcheck._errors import WrongResult
from backcheck._frameworks import Array


@dataclass(frozen=True)
class ModuleRules:
    signature: Signature
    is_kernel: bool

    def require_drawn_parameters(self, outputs: dict[str, Array]) -> None:
        own = {id(p): key for key, pair in self.signature.parameters.items() for p in pair}
        for node in backward.nodes_of(outputs.values()):
            if key := own.get(id(getattr(node, "variable", None))):
                raise WrongResult(
                    f"it holds {key} where a case cannot replace it, as in a closure; "
                    "read it from the module in each call"
                )

    def updates(self, module: Bound, case: Case) -> dict[str, Array]:
        """The buffers that count as outputs of the forward."""
        updated = self.signature.updated
        if not self.is_kernel:
            self.signature.remembers |= module.remembers()
            for key in module.take_changes():
                twin, own = self.signature.state[key]
                if twin is not None:
                    updated.add(key)
                elif own.is_floating_point():  # a count of batches alone is no result
                    self.signature.unmatched.add(key)
        elif case.probe != CAPTURE and (others := module.take_changes() - updated):
            raise WrongResult(f"it changed the buffer {min(others)}, and the reference did not")
        return {name: values.clone() for name, values in module.state().items() if name in updated}

    def pull_back(
        self,
        module: Bound,
        case: Case,
        pullback: Callable[[dict[str, Array]], dict[str, Array]],
        cotangents: dict[str, Array],
    ) -> dict[str, Array]:
        with module.installed():
            gradients = pullback(cotangents)
        signature = self.signature
        if not self.is_kernel:
            signature.remembers |= module.remembers()
            signature.updated_by_backward |= module.take_changes()
        elif case.probe != CAPTURE and (
            others := module.take_changes() - signature.updated_by_backward
        ):
            raise WrongResult(
                f"its backward changed the buffer {min(others)}, and the reference's did not"
            )
        return gradients
