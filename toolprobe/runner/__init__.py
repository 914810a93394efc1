"""Carries out a plan: it schedules the routes, runs their trials and reports progress."""
