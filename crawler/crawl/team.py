"""What a process must know of the other workers of its command, beyond what the store tells."""

import math


class Team:
    """Stands for a process that works alone. With WORKERS, a subclass answers from what the workers share."""

    def take_address(self, address: str, limit: int) -> bool:
        """Claims a place among the requests that all the workers have in flight to an address, if one is free."""
        return True

    def release_address(self, address: str) -> None:
        """Gives such a place back."""

    def claim_pages(self, count: int) -> int:
        """Claims so much of the page budget in all, and returns what the workers claim together."""
        return count

    def expects(self, shard: int) -> bool:
        """Tells whether that shard is a worker that has not ended. However late it is, it will come."""
        return False

    def served_before(self, place: float = math.inf) -> float:
        """Says that this process has nothing queued before a place, and returns the place for which all can say so."""
        return place
