"""An engine that gives no logits, and in which a pass of n tokens takes 9 + n ms."""

from workbench.models.session import PassTimes, Session


class Opaque(Session):
    name, device, loads = "opaque", "Metal", 0

    @staticmethod
    def version():
        return "1"

    def _open(self, ctx, owned):
        self.loads += 1

    def answer(self, prompt, most, ends, sampling=None):
        return (5, 6) * (most // 2)

    def fill_to(self, depth):
        assert depth <= self.ctx

    def generation_ms(self, tokens):
        return 10.0

    def time_passes(self, sizes):
        return PassTimes([9.0 + size for size in sizes])
