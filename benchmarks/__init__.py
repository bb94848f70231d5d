"""Speed, memory and savings, each measured beside a peer in the same run. docs/performance.md has the figures."""
