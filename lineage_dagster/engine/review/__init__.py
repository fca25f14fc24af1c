"""What a reviewer is shown, and decides on between runs."""
