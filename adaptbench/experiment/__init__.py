"""The one loop that takes rounds, the policies that ask for them, and the store that keeps them."""
