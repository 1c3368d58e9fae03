"""The figures of the analytic learner."""
