"""WORKERS=N: one command shares its sites among N processes.

Worker i of N, in shard s of S, is shard s + S * i of S * N. So a site stays in its shard, one process keeps each host's
pace, and the workers hand each other URLs through the store as any shards do. The command itself fetches nothing.
"""
