"""The parts of `erase`: finding rows wherever we keep them, and leaving no trace of them there."""
