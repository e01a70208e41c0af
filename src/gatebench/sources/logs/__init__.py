"""Readers for the logs of agents. Each gives the records of model/logs.py."""
