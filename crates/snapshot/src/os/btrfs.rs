//! Snapshots of btrfs subvolumes, which any owner of one may take.
#![expect(unsafe_code, reason = "rustix has no btrfs calls")]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::ioctl::{self, Opcode, Updater, opcode};

use super::Stat;

pub(super) const MAGIC: u32 = 0x9123_683e;
/// The inode of every subvolume's top folder.
const SUBVOLUME_INODE: u64 = 256;
const SNAP_CREATE: Opcode = opcode::write::<Volume>(0x94, 1);
const FS_INFO: Opcode = opcode::read::<[u64; 128]>(0x94, 31);
const GET_SUBVOL_ROOTREF: Opcode = opcode::read_write::<Children>(0x94, 61);

/// `btrfs_ioctl_vol_args`
#[repr(C)]
struct Volume {
    source: i64,
    name: [u8; 4088],
}

/// `btrfs_ioctl_get_subvol_rootref_args`
#[repr(C)]
struct Children {
    from: u64,
    found: [[u64; 2]; 255],
    count: u8,
    padding: [u8; 7],
}

/// Fails, with the reason, unless a snapshot of `source` can be made in `place`, and would hold all that is in it.
pub fn probe_snapshot(source: &Path, place: &Path) -> io::Result<()> {
    let folder = File::open(source)?;
    if rustix::fs::fstatfs(&folder)?.f_type as u32 != MAGIC {
        return Err(io::Error::other("it is not on btrfs"));
    }
    if Stat::of_file(&folder)?.inode != SUBVOLUME_INODE {
        return Err(io::Error::other("it is not a subvolume"));
    }
    if file_system(&folder)? != file_system(&File::open(place)?).unwrap_or_default() {
        return Err(io::Error::other("the drafts' folder is on another file system"));
    }
    let mut children = Children { from: 0, found: [[0; 2]; 255], count: 0, padding: [0; 7] };
    // SAFETY: `Children` is the structure that this request reads and fills.
    unsafe { ioctl::ioctl(&folder, Updater::<GET_SUBVOL_ROOTREF, _>::new(&mut children)) }?;
    if children.count == 0 {
        Ok(())
    } else {
        Err(io::Error::other("a snapshot would lack the subvolumes inside it"))
    }
}

/// The file system's UUID, since every subvolume has a device number of its own.
fn file_system(member: &File) -> io::Result<[u64; 2]> {
    let mut info = [0_u64; 128];
    // SAFETY: this request fills a structure of 1,024 bytes, in which the UUID follows two counters.
    unsafe { ioctl::ioctl(member, Updater::<FS_INFO, _>::new(&mut info)) }?;
    Ok([info[2], info[3]])
}

/// Makes `destination` a writable snapshot of the subvolume `source`.
pub fn snapshot(source: &Path, destination: &Path) -> io::Result<()> {
    let (parent, name) =
        destination.parent().zip(destination.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let (source, parent) = (File::open(source)?, File::open(parent)?);
    let mut volume = Volume { source: source.as_raw_fd().into(), name: [0; 4088] };
    volume.name.iter_mut().zip(name.as_encoded_bytes()).for_each(|(slot, byte)| *slot = *byte);
    // SAFETY: `Volume` is the structure that this request reads, and the kernel ends the name itself.
    Ok(unsafe { ioctl::ioctl(&parent, Updater::<SNAP_CREATE, _>::new(&mut volume)) }?)
}
