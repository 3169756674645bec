"""The sections for a trial with several arms or with groups. Each reuses whatever holds for a substudy."""
