# Installs the programs that the tests drive, unless they are there, and puts them on PATH. Source it from bash.
# The tests start their own Redis and PostgreSQL, because they also stop them.

missing=()
for program in chromium curl jq octave; do
    command -v "$program" >/dev/null || missing+=("$program")
done
if [ ${#missing[@]} -gt 0 ]; then
    as_root=(env DEBIAN_FRONTEND=noninteractive)
    [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -qq -y --no-install-recommends fonts-liberation "${missing[@]}"
fi

# Not under the home folder: PostgreSQL will not run as root, and its own user must be able to read it.
tools=${CI_TOOLS:-/var/tmp/timecourse-tools-$(id -u)}

from_conda_forge() {
    local prefix=$tools/$1
    shift
    if [ "$(cat "$prefix/.installed" 2>/dev/null)" != "$*" ]; then
        micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
        echo "$*" >"$prefix/.installed"
    fi
    export PATH=$prefix/bin:$PATH
}

from_conda_forge servers postgresql redis-server docker-compose
from_conda_forge r 'r-lme4>=2.0' r-jsonlite r-curl
