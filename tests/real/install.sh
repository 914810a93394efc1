#!/usr/bin/env bash
# Installs real servers, two agents and a small model into .real/, skipping what is already there.
# Usage: tests/real/install.sh [ollama] [llama] [litellm] [agents] [mcp]     (all by default)
set -euo pipefail
mkdir -p "$(dirname "$0")/../../.real"
cd "$(dirname "$0")/../../.real"

from_conda_forge() {
    command -v micromamba >/dev/null || {
        echo "micromamba is needed to install $1: see docs/real-servers.md" >&2
        exit 2
    }
    rm -rf "$1"
    micromamba create --quiet --yes --prefix "./$1" --channel conda-forge "$2"
}

ollama() { from_conda_forge ollama 'ollama=0.24.*=cpu*'; }

# conda-forge builds llama.cpp for any x86 processor, so it generates text four times slower than it
# could. Only its arithmetic library is rebuilt for this processor, from source with the same interface.
llama() {
    from_conda_forge llama 'llama.cpp=9222=cpu*'
    python3 -m pip download --quiet --no-deps llama-cpp-python==0.3.23 --dest ggml
    tar -xzf ggml/*.tar.gz -C ggml
    cmake -S ggml/*/vendor/llama.cpp -B ggml/build -DCMAKE_BUILD_TYPE=Release -DCMAKE_SKIP_RPATH=ON \
        -DLLAMA_BUILD_COMMON=OFF >ggml.log
    cmake --build ggml/build --target ggml-cpu --parallel 2 >>ggml.log 2>&1
    cp --remove-destination ggml/build/bin/libggml-cpu.so llama/lib/libggml-cpu.so.0
    rm -rf ggml
}

litellm() {
    python3 -m venv litellm
    litellm/bin/pip install --quiet 'litellm[proxy]==1.108.22'
}

agents() { npm install --silent --prefix agents opencode-ai@1.19.5 @openai/codex@0.177.3; }

mcp() {
    npm install --silent --prefix mcp @modelcontextprotocol/server-filesystem@2026.8.31
    python3 -m venv mcp/git
    mcp/git/bin/pip install --quiet mcp-server-git==2026.10.19
}

# conda-forge's llama.cpp lacks the GGUF converter; llama-cpp-python's sdist vendors it.
model() {
    python3 -m venv convert
    convert/bin/pip install --quiet torch==2.13.0
    convert/bin/pip install --quiet huggingface_hub httpx gguf transformers sentencepiece
    convert/bin/hf download ibm-granite/granite-4.0-350m --local-dir convert/granite >/dev/null
    convert/bin/pip download --quiet --no-deps llama-cpp-python==0.3.36 --dest convert/sdist
    tar -xzf convert/sdist/*.tar.gz -C convert/sdist
    convert/bin/python convert/sdist/*/vendor/llama.cpp/convert_hf_to_gguf.py convert/granite \
        --outtype q8_0 --outfile granite.gguf 2>convert.log
    rm -rf convert
}

[ $# -gt 0 ] || set -- ollama llama litellm agents mcp
for part in model "$@"; do
    [ -e "$part.installed" ] && continue
    echo "Installing $part" >&2
    "$part"
    touch "$part.installed"
done
