#!/usr/bin/env bash
# Unpacks Debian's or Ubuntu's VictoriaMetrics into .tools/victoria, since
# conda-forge has none. It needs no root, and starts no service.
set -euo pipefail
cd "$(dirname "$0")/../.."

target=$PWD/.tools/victoria
if [[ -x $target/victoria-metrics ]] || command -v victoria-metrics >/dev/null; then
  exit
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial "$target"
apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work")
"${apt[@]}" update
"${apt[@]}" download victoria-metrics
dpkg-deb --extract victoria-metrics_*.deb package
mv package/usr/bin/victoria-metrics "$target"
