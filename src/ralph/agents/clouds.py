"""The hosts and credentials with which an agent reaches a model on AWS, Google Cloud or Azure."""

import configparser
import hashlib
import io
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ralph.agents.home_files import write_private
from ralph.agents.sandbox_needs import Needs, hosts_of, variables
from ralph.system.files import read_text

Env = Mapping[str, str]
_AWS_FILES = {"config": "AWS_CONFIG_FILE", "credentials": "AWS_SHARED_CREDENTIALS_FILE"}


def aws(env: Env, home: Path | None) -> Needs:
    """Bedrock, STS and SSO. Of ~/.aws, the private home gets only the profile in use."""
    files = _aws_profile(env)
    sections = [file[name] for file in files.values() for name in file.sections()]
    stated = [section["region"] for section in sections if "region" in section]
    region = env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or [*stated, "us-east-1"][0]
    regions = filter(None, (region, env.get("ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION")))
    apis = [f"{api}.{at}" for at in regions for api in ("bedrock-runtime", "bedrock", "sts")]
    for section in sections:
        if at := section.get("sso_region"):
            apis += [f"portal.sso.{at}", f"oidc.{at}"]
    endpoints = (env[name] for name in env if name.startswith("AWS_ENDPOINT_URL"))
    hosts = [
        *(f"{api}.amazonaws.com" for api in (*apis, "sts")),
        f"bedrock-mantle.{region}.api.aws",
    ]
    needs = Needs(hosts=[*hosts, *hosts_of(*endpoints)], variables=[*variables(["AWS_*"])])
    needs.readable += _files(env.get("AWS_WEB_IDENTITY_TOKEN_FILE"))
    if home:
        for name, file in files.items():
            file.write(text := io.StringIO())
            write_private(home, f".aws/{name}", text.getvalue().encode())
            needs.env[_AWS_FILES[name]] = str(home / ".aws" / name)
        for section in sections:
            if key := section.get("sso_session") or section.get("sso_start_url"):
                token = f".aws/sso/cache/{hashlib.sha1(key.encode()).hexdigest()}.json"
                if cached := read_text(Path.home() / token):
                    write_private(home, token, cached.encode())
    return needs


def _aws_profile(env: Env) -> dict[str, configparser.RawConfigParser]:
    """AWS's two files, cut down to the profile in use and the sections that it refers to."""
    files = {name: configparser.RawConfigParser(strict=False) for name in _AWS_FILES}
    for name, file in files.items():
        path = Path(env.get(_AWS_FILES[name]) or f"~/.aws/{name}").expanduser()
        with suppress(configparser.Error):
            file.read_string(read_text(path))
    profile = env.get("AWS_PROFILE") or "default"
    wanted = [profile, f"profile {profile}"]
    for section in wanted:
        if source := files["config"].get(section, "source_profile", fallback=None):
            wanted += {source, f"profile {source}"} - set(wanted)
        if session := files["config"].get(section, "sso_session", fallback=None):
            wanted += {f"sso-session {session}"} - set(wanted)
    for file in files.values():
        for section in set(file.sections()) - set(wanted):
            file.remove_section(section)
    return files


def google(env: Env, *regions: str) -> Needs:
    """Vertex AI in these regions, with the application default credentials."""
    apis = ["aiplatform", "oauth2", "www", "sts", "iamcredentials"]
    for region in sorted(set(regions) - {"", "global"}):
        apis.append(f"{region}-aiplatform" if "-" in region else f"aiplatform.{region}.rep")
    needs = Needs(hosts=[f"{api}.googleapis.com" for api in apis])
    needs.variables += variables(["GOOGLE_CLOUD_*", "GCLOUD_PROJECT", "CLOUD_ML_REGION"])
    gcloud = env.get("CLOUDSDK_CONFIG") or Path.home() / ".config/gcloud"
    usual = f"{gcloud}/application_default_credentials.json"
    for file in _files(env.get("GOOGLE_APPLICATION_CREDENTIALS") or usual):
        needs.env["GOOGLE_APPLICATION_CREDENTIALS"] = str(file)
        needs.readable.append(file)
    return needs


def azure(env: Env, resource: str | None) -> Needs:
    """A resource of Foundry or Azure OpenAI, with a key or a service principal."""
    domains = ("services.ai", "openai", "cognitiveservices") if resource else ()
    hosts = [*(f"{resource}.{domain}.azure.com" for domain in domains), "login.microsoftonline.com"]
    names = ("CLIENT_*", "TENANT_ID", "FEDERATED_TOKEN_FILE", "API_KEY", "*RESOURCE_NAME")
    files = _files(env.get("AZURE_FEDERATED_TOKEN_FILE"), env.get("AZURE_CLIENT_CERTIFICATE_PATH"))
    return Needs(hosts=hosts, variables=[*variables(f"AZURE_{x}" for x in names)], readable=files)


def _files(*paths: str | None) -> list[Path]:
    return [Path(path).absolute() for path in paths if path and os.path.isfile(path)]
