"""Runs jobs: Celery consumers, each with one warm fit process, and the upkeep that loses no job."""
