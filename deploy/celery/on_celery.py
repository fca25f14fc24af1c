"""The example's assets, each step on a Celery worker."""

from pathlib import Path

import yaml
from dagster_celery import celery_executor

import lineage_dagster as ld
from example_project.definitions import assets

config = yaml.safe_load(Path(__file__).with_name("celery.yaml").read_text())["execution"]["config"]

defs = ld.definitions(assets, executor=celery_executor.configured(config))
