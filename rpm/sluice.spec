# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# 'make rpm' makes the tarball and builds this.
%global dkms_source %{_usrsrc}/%{name}-%{version}
%global folders PREFIX=%{_prefix} PROVIDER_DIR=%{_libdir}/libibverbs PROVIDER_CONFIG_DIR=%{_sysconfdir}/libibverbs.d

Name:           sluice
Version:        0.1.0
Release:        1%{?dist}
Summary:        RDMA adapter made of software - provider and tools
License:        GPL-2.0-only OR BSD-2-Clause
Group:          System Environment/Kernel
Packager:       The sluice maintainers <maintainers@sluice.example>
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc-c++
BuildRequires:  make
BuildRequires:  pkgconfig(json-c)
BuildRequires:  pkgconfig(libibmad)
BuildRequires:  pkgconfig(libibverbs)
BuildRequires:  pkgconfig(libmnl)
BuildRequires:  pkgconfig(librdmacm)
BuildRequires:  pkgconfig(zlib)
Requires:       iproute
Requires:       rdma-core
Recommends:     %{name}-dkms = %{version}-%{release}

%description
sluice gives any Ethernet interface an RDMA device that speaks RoCEv2, for
programs and for the kernel's storage protocols alike.

This package has the libibverbs provider, the tool sluicectl, a systemd unit
that keeps devices across reboots, and the InfiniBand switch sluice-switch.
A container needs only this package.

%package dkms
Summary:        RDMA adapter made of software - kernel modules
BuildArch:      noarch
Requires:       dkms
Requires:       gcc
Requires:       make
Requires(preun): dkms
Recommends:     %{name} = %{version}-%{release}

%description dkms
sluice gives any Ethernet interface an RDMA device that speaks RoCEv2, for
programs and for the kernel's storage protocols alike.

This package has DKMS build the driver for each kernel whose headers are
installed.

%prep
%setup -q

%build
%set_build_flags
%make_build user %{folders}

%install
make install-user DESTDIR=%{buildroot} %{folders}
# rpm looks for dependencies and debug information only in executable files.
chmod 755 %{buildroot}%{_libdir}/libibverbs/*.so
mkdir -p %{buildroot}%{dkms_source}
cp -r Kbuild Makefile drivers include %{buildroot}%{dkms_source}
sed 's/#MODULE_VERSION#/%{version}/' debian/sluice-dkms.dkms >%{buildroot}%{dkms_source}/dkms.conf

%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
    systemctl stop 'sluice@*.service' sluice-switch.service || :
    systemctl disable sluice@.service sluice-switch.service || :
fi

# In an upgrade this runs after the old package has taken its modules away.
# A kernel for which the build fails must not keep the others from theirs.
%posttrans dkms
dkms add %{name}/%{version}
for headers in /lib/modules/*/build/Makefile; do
    [ -e "$headers" ] || continue
    dkms install %{name}/%{version} -k "$(basename "${headers%/build/Makefile}")" || :
done

%preun dkms
dkms remove %{name}/%{version} --all || :

%files
%license LICENSE LICENSES/*
%doc CHANGELOG.md docs/*
%config(noreplace) %{_sysconfdir}/libibverbs.d/sluice.driver
%{_bindir}/sluice-switch
%{_bindir}/sluicectl
%{_libdir}/libibverbs/libsluice-rdmav*.so
%{_prefix}/lib/systemd/system/sluice-switch.service
%{_prefix}/lib/systemd/system/sluice@.service
%{_datadir}/bash-completion/completions/sluicectl
%{_mandir}/man8/sluice-switch.8*
%{_mandir}/man8/sluicectl.8*

%files dkms
%license LICENSE LICENSES/*
%{dkms_source}

%changelog
* Fri Dec 25 2026 The sluice maintainers <maintainers@sluice.example> - 0.1.0-1
- First release.
