"""From a scan to fixed features, which the analytic learner and the networks both read."""
