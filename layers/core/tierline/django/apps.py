"""Listing `tierline.django` in INSTALLED_APPS lets `manage.py check` find wrong settings."""

from django.apps import AppConfig


class TierlineConfig(AppConfig):
    name = "tierline.django"
    label = "tierline"
