"""The built-in providers. Like a plug-in, each uses only what `tierline.payments` exports.

A module named `acme` serves /webhooks/acme, with the secret TIERLINE_ACME_SECRET.
"""
