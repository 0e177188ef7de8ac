"""What the analyses share: options, the selection of episodes, and the runner."""
