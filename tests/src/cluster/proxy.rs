//! A stretch of network between one of our processes and its broker, on which a test can cause faults.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const BASIC_DELIVER: [u8; 4] = [0, 60, 0, 60];
/// A frame's type, channel and size.
const FRAME_HEAD: usize = 7;

#[derive(Default)]
struct Switches {
    cut: AtomicBool,
    /// Connections that were opened before this last grew are broken.
    resets: AtomicUsize,
    mangle_percent: AtomicUsize,
    mangled: AtomicUsize,
    dropped: AtomicBool,
}

/// Forwards a port of the loopback address to another.
pub struct Proxy {
    /// Where it listens.
    pub port: u16,
    switches: Arc<Switches>,
}

impl Proxy {
    /// A faultless path to `target`.
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let proxy = Self { port: listener.local_addr().expect("it is bound").port(), switches: Arc::default() };
        let switches = proxy.switches.clone();
        thread::spawn(move || {
            for (seed, client) in
                listener.incoming().flatten().take_while(|_| !switches.dropped.load(SeqCst)).enumerate()
            {
                let _ = connect(client, target, &switches, seed as u64);
            }
        });
        proxy
    }

    /// While it is cut, nothing passes and neither end is told.
    pub fn cut(&self, cut: bool) {
        self.switches.cut.store(cut, SeqCst);
    }

    /// Breaks each open connection at its next byte.
    pub fn reset(&self) {
        self.switches.resets.fetch_add(1, SeqCst);
    }

    /// Doubles, delays or damages this share of the messages that the broker delivers.
    pub fn mangle(&self, percent: usize) {
        self.switches.mangle_percent.store(percent, SeqCst);
    }

    /// How many messages have been mangled.
    pub fn mangled(&self) -> usize {
        self.switches.mangled.load(SeqCst)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.switches.dropped.store(true, SeqCst);
        self.reset();
        self.cut(false);
        // Wakes the listener, so that it sees the switch.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn connect(client: TcpStream, target: u16, switches: &Arc<Switches>, seed: u64) -> io::Result<()> {
    let server = TcpStream::connect(("127.0.0.1", target))?;
    let resets = switches.resets.load(SeqCst);
    for (from, to, downstream) in [(client.try_clone()?, server.try_clone()?, false), (server, client, true)] {
        to.set_nodelay(true)?;
        let mut pipe = Pipe { from, to, switches: switches.clone(), resets };
        thread::spawn(move || {
            let _ = if downstream { pipe.carry_frames(seed) } else { pipe.carry_bytes() };
            let _ = (pipe.from.shutdown(Shutdown::Both), pipe.to.shutdown(Shutdown::Both));
        });
    }
    Ok(())
}

struct Pipe {
    from: TcpStream,
    to: TcpStream,
    switches: Arc<Switches>,
    resets: usize,
}

impl Pipe {
    fn pass(&mut self, bytes: &[u8]) -> io::Result<()> {
        while self.switches.cut.load(SeqCst) {
            thread::sleep(Duration::from_millis(20));
        }
        if self.switches.resets.load(SeqCst) != self.resets {
            return Err(io::ErrorKind::ConnectionReset.into());
        }
        self.to.write_all(bytes)
    }

    fn carry_bytes(&mut self) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        while let count @ 1.. = self.from.read(&mut buffer)? {
            self.pass(&buffer[..count])?;
        }
        Ok(())
    }

    fn frame(&mut self) -> io::Result<Vec<u8>> {
        let mut frame = vec![0; FRAME_HEAD];
        self.from.read_exact(&mut frame)?;
        let size = u32::from_be_bytes(*frame.last_chunk().expect("a head ends with the size")) as usize;
        frame.resize(FRAME_HEAD + size + 1, 0);
        self.from.read_exact(&mut frame[FRAME_HEAD..])?;
        Ok(frame)
    }

    /// Appends a delivery's header and body. Heartbeats between them are passed on at once.
    fn complete(&mut self, message: &mut Vec<u8>) -> io::Result<()> {
        let mut left = None;
        while left != Some(0) {
            let frame = self.frame()?;
            if frame[1..3] != message[1..3] {
                self.pass(&frame)?;
                continue;
            }
            let announced = || u64::from_be_bytes(*frame[FRAME_HEAD + 4..].first_chunk().expect("a header")) as usize;
            left = Some(left.map_or_else(announced, |left| left - (frame.len() - FRAME_HEAD - 1)));
            message.extend(frame);
        }
        Ok(())
    }

    fn carry_frames(&mut self, seed: u64) -> io::Result<()> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut late = Vec::new();
        loop {
            let mut message = self.frame()?;
            if message[0] != 1 || !message[FRAME_HEAD..].starts_with(&BASIC_DELIVER) {
                self.pass(&message)?;
                continue;
            }
            // A ticket is acknowledged by its number, so no broker would deliver it twice under the same.
            let is_ticket = message.ends_with(b".tasks\xce");
            self.complete(&mut message)?;
            if rng.random_range(0..100) < self.switches.mangle_percent.load(SeqCst) {
                self.switches.mangled.fetch_add(1, SeqCst);
                match rng.random_range(0..3) {
                    0 if !is_ticket => late.extend(&message),
                    1 if !is_ticket => late.append(&mut message),
                    _ => *message.iter_mut().nth_back(1).expect("a body") ^= 1,
                }
            } else if rng.random_bool(0.3) {
                message.append(&mut late);
            }
            self.pass(&message)?;
        }
    }
}
