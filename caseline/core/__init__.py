"""What a case is. Nothing here knows a store or a project's data.

`base` has errors, actors, hashes and JSON cells; `settings` has the settings files; `model` has the case, its
fingerprints and its graders.
"""
