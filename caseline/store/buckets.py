"""One identity for the three clients of an S3 bucket: s3fs finds it, and Delta and polars are told."""

import os
import re
from typing import Any

from fsspec.asyn import sync

from caseline.core.base.errors import StorageError

_AMAZON = re.compile(r"https://s3(\.[a-z0-9-]+)?\.amazonaws\.com(\.cn)?")


def engine_options(s3fs: Any) -> dict[str, str]:
    """The credentials, region and endpoint that an s3fs file system uses now. Credentials may expire, so ask often."""
    endpoint = s3fs.s3.meta.endpoint_url
    options = _credentials(s3fs)
    region = os.environ.get("AWS_REGION") or s3fs.session.get_config_variable("region")
    if region:
        options["aws_region"] = region
    if not _AMAZON.fullmatch(endpoint):
        options["aws_endpoint_url"] = endpoint
    if endpoint.startswith("http:"):
        options["aws_allow_http"] = "true"
    return options


def _credentials(s3fs: Any) -> dict[str, str]:
    key, secret, token = s3fs.key, s3fs.secret, None
    if not key:
        credentials = sync(s3fs.loop, s3fs.session.get_credentials)
        if credentials is None:
            raise StorageError("No credentials for the bucket were found. Set them in the environment.")
        frozen = sync(s3fs.loop, credentials.get_frozen_credentials)
        key, secret, token = frozen.access_key, frozen.secret_key, frozen.token
    options = {"aws_access_key_id": key, "aws_secret_access_key": secret}
    # The engines would add the environment's token to any key, though it belongs to another.
    if token or os.environ.get("AWS_SESSION_TOKEN"):
        options["aws_session_token"] = token or ""
    return options
