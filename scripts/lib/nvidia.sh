# shellcheck shell=bash
# Chooses where CUDA and cuDNN come from, and leaves the answer in .deps/nvidia-roots for cmake/Dependencies.cmake:
# one folder a line, or none for the system's.
#
# The try_ functions run as conditions, where `set -e` is off, so they check each step themselves.

# The newest major release of CUDA that the driver runs; nothing if there is no driver.
driver_cuda_major() {
  { nvidia-smi 2>/dev/null || true; } | sed -nE 's/.*CUDA [A-Z ]*Version *: *([0-9]+)\..*/\1/p'
}

# Narrows newest_major, oldest_cuda and newest_cudnn_minor to what can serve every card here, and names in `card` one
# that asked for it. Cards before Volta are not served, and may be there only for a display.
heed_cards() {
  local capability
  for capability in $({ nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null || true; } | grep -E '^[0-9.]+$'); do
    case $capability in
      7.0 | 7.2) newest_major=12 newest_cudnn_minor=10 ;;
      10.3 | 12.1) ((oldest_cuda > 1209)) || oldest_cuda=1209 ;;
      11.0) oldest_cuda=1300 ;;
      *) continue ;;
    esac
    card="a card of compute capability $capability"
  done
}

# Prints why `CUDA 13.0, cuDNN 9.19` cannot serve this machine; nothing if it can.
find_misfit() {
  [[ $1 =~ ^CUDA\ ([0-9]+)\.([0-9]+),\ cuDNN\ 9\.([0-9]+) ]] || return 0
  local major=${BASH_REMATCH[1]} minor=${BASH_REMATCH[2]} cudnn_minor=${BASH_REMATCH[3]}
  if [[ -n $driver_major ]] && ((major > driver_major && major > 12)); then
    echo "the driver runs only CUDA $driver_major"
  elif [[ -n $newest_cudnn_minor ]] && ((major > 12 || cudnn_minor > newest_cudnn_minor)); then
    echo "$card needs CUDA 12 and cuDNN 9.$newest_cudnn_minor or older"
  elif ((major * 100 + minor < oldest_cuda)); then
    echo "$card needs CUDA $((oldest_cuda / 100)).$((oldest_cuda % 100)) or newer"
  fi
}

# adopt DESCRIPTION [ROOT...] chooses these roots if they hold all that the build needs, and serve this machine.
adopt() {
  local description=$1 found roots misfit
  shift
  roots=$(IFS=';' && echo "$*")
  if ! found=$(cmake "-DCONVTUNE_NVIDIA_ROOTS=$roots" -P cmake/Nvidia.cmake 2>/dev/null); then
    say "Not using $description: ${found:-cmake could not check it (convtune needs CMake 3.25 or newer)}"
    return 1
  fi
  misfit=$(find_misfit "$found")
  if [[ -n $misfit ]]; then
    say "Not using $description: it has $found, and $misfit"
    return 1
  fi
  say "Using $found from $description"
  printf '%s' "${roots//;/$'\n'}" >.deps/nvidia-roots
}

# adopt_wheels FOLDER, where FOLDER is a site-packages.
adopt_wheels() {
  local nvidia=$1/nvidia cudnn
  # cuDNN's wheels for CUDA 12 and 13 unpack into the same folder, so only their records tell them apart.
  for cudnn in "$1"/nvidia_cudnn_cu1[23]-*.dist-info; do
    [[ -d $cudnn ]] || continue
    local roots=("$nvidia"/{cu13,cudnn})
    if [[ ${cudnn##*/} == nvidia_cudnn_cu12* ]]; then
      roots=("$nvidia"/{cuda_runtime,cuda_nvrtc,cuda_nvcc,cuda_cccl,cublas,cudnn})
    fi
    adopt "NVIDIA's wheels in $1" "${roots[@]}" && return 0
  done
  return 1
}

try_system() { adopt "the system"; }

try_present_wheels() {
  local folders folder
  mapfile -t folders < <(python3 -c 'import sys; print(*filter(None, sys.path), sep="\n")' 2>/dev/null)
  for folder in "$PWD/.deps/wheels" "${folders[@]}"; do
    adopt_wheels "$folder" && return 0
  done
  return 1
}

try_download_wheels() {
  local wheels=(nvidia-cuda-runtime==13.0.96 nvidia-cuda-nvrtc==13.0.88 nvidia-cuda-crt==13.0.88
    nvidia-cuda-cccl==13.0.85 nvidia-cublas==13.1.0.3 nvidia-cudnn-cu13==9.19.0.56)
  if ((newest_major == 12)); then
    # CUDA 12 has its crt headers in the nvcc wheel.
    wheels=(nvidia-cuda-runtime-cu12==12.9.79 nvidia-cuda-nvrtc-cu12==12.9.86 nvidia-cuda-nvcc-cu12==12.9.86
      nvidia-cuda-cccl-cu12==12.9.27 nvidia-cublas-cu12==12.9.1.4 nvidia-cudnn-cu12==9.19.0.56)
    [[ -z $newest_cudnn_minor ]] || wheels[-1]='nvidia-cudnn-cu12==9.10.2.21'
  fi
  say "Installing with pip into .deps/wheels (1 to 2 GB, under NVIDIA's licences): ${wheels[*]}"
  # The rename keeps an interrupted download from passing for a whole one.
  rm -rf .deps/wheels.partial
  ensure_venv &&
    pip_install --no-cache-dir --no-deps --only-binary :all: --target .deps/wheels.partial "${wheels[@]}" &&
    rm -rf .deps/wheels && mv .deps/wheels.partial .deps/wheels && adopt_wheels "$PWD/.deps/wheels"
}

try_present_conda() {
  [[ -e .deps/conda/complete ]] && adopt "conda-forge's packages in .deps/conda" "$PWD/.deps/conda"
}

try_download_conda() {
  local conda crt_headers=cuda-crt-dev_linux-${HOSTTYPE#x86_}
  local packages=(cuda-version=13 cuda-cudart-dev cuda-nvrtc-dev "$crt_headers" libcublas-dev libcudnn-dev=9)
  ((newest_major == 12)) && packages[0]='cuda-version>=12.9,<13'
  [[ -z $newest_cudnn_minor ]] || packages[-1]=libcudnn-dev=9.$newest_cudnn_minor
  for conda in micromamba mamba conda ""; do
    have "$conda" && break
  done
  if [[ -z $conda ]]; then
    say "Not using conda-forge: none of micromamba, mamba and conda is on PATH"
    return 1
  fi
  say "Installing with $conda into .deps/conda (1 to 2 GB, under NVIDIA's licences): ${packages[*]}"
  rm -rf .deps/conda
  CONDA_PKGS_DIRS=$PWD/.deps/conda-downloads "$conda" create --yes --quiet --prefix "$PWD/.deps/conda" \
    --override-channels --channel conda-forge "${packages[@]}" &&
    rm -rf .deps/conda-downloads && touch .deps/conda/complete && try_present_conda
}

ensure_nvidia() {
  local steps step driver_major newest_major oldest_cuda=1208 newest_cudnn_minor='' card=''
  case ${CONVTUNE_NVIDIA_SOURCE:-} in
    "") steps=(system present_wheels present_conda download_wheels download_conda) ;;
    system) steps=(system) ;;
    wheels) steps=(present_wheels download_wheels) ;;
    conda) steps=(present_conda download_conda) ;;
    *) fail 2 "CONVTUNE_NVIDIA_SOURCE is '$CONVTUNE_NVIDIA_SOURCE': use system, wheels or conda, or leave it unset" ;;
  esac
  driver_major=$(driver_cuda_major)
  newest_major=${driver_major:-13}
  if ((newest_major < 12)); then
    say "The driver runs only CUDA $driver_major: update it to use the GPU"
    newest_major=12
  fi
  heed_cards
  mkdir -p .deps
  for step in "${steps[@]}"; do
    "try_$step" && return 0
  done
  fail 3 "could not get CUDA 12.8 or newer and cuDNN 9${CONVTUNE_NVIDIA_SOURCE:+ from $CONVTUNE_NVIDIA_SOURCE}," \
    "for the reasons above. docs/building.md lists the ways to provide them"
}
