"""Turns a fuzzer's bytes into the decisions of a grammar."""

SPACES = ("", " ", "  ", "\n", "\t")
ODD_CHARACTERS = "\0\x7f\x85\xa0é٣\u2028\u201c\ufeff\uffff\U0001f600\r\n\t#:\\\"'"


class Choices:
    """When the bytes run out, each decision takes its first option. That option must end the recursion."""

    def __init__(self, data):
        self._bytes = iter(data)

    def below(self, count):
        return next(self._bytes, 0) % count

    def one_in(self, count):
        return self.below(count) == count - 1

    def pick(self, options):
        return options[self.below(len(options))]

    def several(self, make, most):
        return [make() for _ in range(self.below(most + 1))]

    def space(self):
        return self.pick(SPACES)

    def damage(self, text, pieces):
        """A few edits, of which some repeat a stretch until it passes the limits."""
        for _ in range(1 + self.below(3)):
            start = (self.below(256) + 256 * self.below(256)) % (len(text) + 1)
            end = start + self.below(6)
            if self.one_in(8):
                new = text[start:end] * self.pick((2, 7, 31, 33, 129, 199, 1100))
            else:
                new = "".join(self.several(lambda: self._piece(pieces), 3))
            text = text[:start] + new + text[end:]
        return text

    def _piece(self, pieces):
        return chr(self.below(256)) if self.one_in(4) else self.pick((*pieces, *ODD_CHARACTERS))
