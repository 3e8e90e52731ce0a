"""Coding agents: their projects, their configuration files, and what is kept of their conversations."""
