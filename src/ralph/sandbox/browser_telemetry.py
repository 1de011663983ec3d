"""The hosts that browsers and their test runners call by themselves, and work as well without."""

import re

from ralph.sandbox.hosts import Host

_TELEMETRY = re.compile(
    r"(accounts|www|mtalk|alt\d-mtalk|dl|play|sb-ssl|(android\.)?clients\d*)\.google\.com"
    r"|(update|clientservices|content-autofill|optimizationguide-pa|safebrowsing\w*|chromewebstore"
    r"|passwordsleakcheck-pa|translate)\.googleapis\.com"
    r"|(www|ssl|connectivitycheck)\.gstatic\.com|.+\.gvt[12]\.com"
    r"|.+\.(telemetry\.mozilla\.org|services\.mozilla\.com|cdn\.mozilla\.net)"
    r"|aus\d\.mozilla\.org|detectportal\.firefox\.com"
    r"|(config\.)?edge\.(microsoft|skype)\.com|.+\.events\.data\.microsoft\.com"
    r"|telemetry\.(nextjs\.org|astro\.build|nuxt\.com)|(api|cloud|download)\.cypress\.io"
)


def is_browser_telemetry(host: Host) -> bool:
    """Whether to refuse the host without advising anyone to allow it."""
    return bool(_TELEMETRY.fullmatch(host.name))
