# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
name: sluice
description: Run a command in a guest that has an RDMA device, or give the runner one.

inputs:
  mode:
    description: "'guest' runs the input 'run' in a QEMU guest; 'load' loads sluice on the runner."
    default: guest
  run:
    description: The commands for bash in the guest.
    default: ""
  working-directory:
    description: Where the commands start.
    default: .
  options:
    description: Options of scripts/guest, such as --pair or --timeout 900.
    default: ""
  kvm:
    description: "'true' runs the guest with KVM, which the runner must offer."
    default: "false"
  strict:
    description: "'true' turns strict mode on. In a guest, a finding fails the step."
    default: "false"
  netdev:
    description: The interface for 'load'. Without one, a dummy interface with 192.0.2.1 is made.
    default: ""

runs:
  using: composite
  steps:
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SLUICE_ACTION_MODE: ${{ inputs.mode }}
        SLUICE_ACTION_RUN: ${{ inputs.run }}
        SLUICE_ACTION_OPTIONS: ${{ inputs.options }}
        SLUICE_ACTION_KVM: ${{ inputs.kvm }}
        SLUICE_ACTION_STRICT: ${{ inputs.strict }}
        SLUICE_ACTION_NETDEV: ${{ inputs.netdev }}
      run: '"$GITHUB_ACTION_PATH/scripts/action"'
