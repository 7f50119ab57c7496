"""DICOM structure sets and segmentations. pydicom is imported only once a DICOM file turns up.

No message here may quote a header's patient name, id or date, so pydicom's own messages are not passed on.
"""
