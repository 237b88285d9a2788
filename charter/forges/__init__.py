"""Adapters to the sites that host pull requests: GitHub, and Gitea or Forgejo."""
