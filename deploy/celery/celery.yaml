# Read by the launcher and by the workers, which must agree.
execution:
  config:
    broker:
      env: CELERY_REDIS_URL
    # Without a backend, the launcher never hears that a step has ended.
    backend:
      env: CELERY_REDIS_URL
    config_source:
      # A step whose worker dies is delivered again.
      task_acks_late: true
      task_reject_on_worker_lost: true
      worker_prefetch_multiplier: 1
      # A new process for each step, or workers would keep old prompts and code.
      worker_max_tasks_per_child: 1
      broker_transport_options:
        # Seconds until a lost machine's step is delivered again. Keep it above your longest step.
        visibility_timeout: 3600
